export_sources = files(
  'collector.cpp',
  'constants.cpp',
  'export.cpp',
  'exported_function.cpp',
  'recipe.cpp',
  'signature.cpp',
)
