cpu_math_sources = files(
  'expand.cpp',
  'exponential.cpp',
  'logarithm.cpp',
  'narrow_floats.cpp',
  'power.cpp',
  'rounding.cpp',
  'trigonometric.cpp',
  'value.cpp',
)
