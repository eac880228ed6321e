# The programs of scripts/test-long.
executable(
  'ulps',
  'ulps.cpp',
  dependencies: [sinter_dep, fmt_dep, threads_dep],
  kwargs: test_target + {'override_options': ['optimization=2']},
)

# They take libsinter's objects, since it exports only its API. Linking them takes Clang.
foreach name : ['fuzz_cache', 'fuzz_export']
  executable(
    name,
    name + '.cpp',
    objects: sinter_lib.extract_all_objects(recursive: false),
    link_args: '-fsanitize=fuzzer',
    dependencies: [jit_dep, cpu_dep, cuda_dep, dlpack_dep],
    kwargs: test_target,
  )
endforeach
