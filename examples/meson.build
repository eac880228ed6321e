quickstart = executable('quickstart', 'quickstart.cpp', dependencies: sinter_dep, build_by_default: false)
test('quickstart', quickstart, suite: 'examples')

if stb_dep.found()
  subdir('palette')
endif
