can_export = llvm_dep.found() and host_machine.cpu_family() == 'x86_64'
foreach name : ['quickstart', 'background', 'custom_kernel'] + (can_export ? ['export'] : [])
  test(
    name,
    executable(name, name + '.cpp', dependencies: sinter_dep, build_by_default: false),
    suite: 'examples',
    env: llvm_dep.found() ? {} : {'SINTER_CPU_ISA': 'interpreter'},
  )
endforeach

if stb_dep.found()
  subdir('palette')
endif

if cudart_dep.found()
  subdir('cuda_host')
endif

if eigen_dep.found()
  subdir('mixture')
endif
