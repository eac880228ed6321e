mixture = executable('mixture', 'main.cpp', dependencies: [sinter_dep, eigen_dep], build_by_default: false)
test('mixture', mixture, args: '20000', suite: 'examples', env: llvm_dep.found() ? {} : {'SINTER_CPU_ISA': 'interpreter'}, timeout: 120)
