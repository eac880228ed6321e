palette = executable(
  'palette',
  files('main.cpp', 'picture.cpp'),
  dependencies: [sinter_dep, stb_dep],
  build_by_default: false,
)
test('palette', palette, suite: 'examples', workdir: meson.current_build_dir(), timeout: 120)
