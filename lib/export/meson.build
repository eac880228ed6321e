export_sources = files(
  'collector.cpp',
  'export.cpp',
  'exported_function.cpp',
  'recipe.cpp',
  'signature.cpp',
)
