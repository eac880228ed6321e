quickstart = executable('quickstart', 'quickstart.cpp', dependencies: sinter_dep, build_by_default: false)
test(
  'quickstart',
  quickstart,
  suite: 'examples',
  env: llvm_dep.found() ? {} : {'SINTER_CPU_ISA': 'interpreter'},
)

if stb_dep.found()
  subdir('palette')
endif

if cudart_dep.found()
  subdir('cuda_host')
endif

if eigen_dep.found()
  subdir('mixture')
endif
