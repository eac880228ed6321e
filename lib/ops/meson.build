ops_sources = files(
  'arithmetic.cpp',
  'casts.cpp',
  'checks.cpp',
  'create.cpp',
  'joins.cpp',
  'logic.cpp',
  'math.cpp',
  'nn.cpp',
  'promotion.cpp',
  'reductions.cpp',
  'select.cpp',
  'views.cpp',
)
