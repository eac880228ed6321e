// Nothing in this folder or in namespace sinter::detail is part of the API.
#pragma once

#define SINTER_API __attribute__((visibility("default")))
