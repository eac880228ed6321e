// The uses of sinter that the host programs make. Each checks its answers.
#pragma once

namespace guest {

// Runs two kernels that are large enough to be shared among threads; 0 is for all cores.
void compute(int threads = 0);
// The same, with nothing in the caches.
void compile_and_compute();
// Also traces, prints, explains, throws, and computes with infinities and NaN.
void use_everything();

}  // namespace guest
