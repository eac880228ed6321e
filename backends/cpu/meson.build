cpu_dep = jit_dep
