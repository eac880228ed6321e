cuda_host = executable('cuda_host', 'main.cpp', dependencies: [sinter_dep, cudart_dep], build_by_default: false)
test('cuda_host', cuda_host, suite: 'examples')
