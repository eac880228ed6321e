// oneTBB destroys its static objects at exit, while the host's threads and destructors may still call sinter.
#pragma once

namespace sinter::runtime {

// Turns true just before that. From then on, work must stay on the calling thread.
bool is_exiting();

}  // namespace sinter::runtime
