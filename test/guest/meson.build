# sinter as a guest in a host's process. Each case needs a process of its own, so these are small programs.
guest_target = test_target + {'gnu_symbol_visibility': 'inlineshidden'}
guest_env = llvm_dep.found() ? {} : {'SINTER_CPU_ISA': 'interpreter'}
guest_test = {'suite': 'guest', 'env': guest_env, 'timeout': 120}
silently = find_program('silently')

test(
  'symbols',
  find_program('symbols'),
  args: [meson.project_source_root() / 'include', sinter_lib, llvm_modules],
  kwargs: guest_test,
)

process_lib = static_library('process', 'process.cpp', kwargs: guest_target)
work_lib = static_library('work', 'work.cpp', dependencies: sinter_dep, kwargs: guest_target)
process_dep = declare_dependency(link_with: process_lib, dependencies: [dl_dep, threads_dep])
work_dep = declare_dependency(link_with: work_lib, dependencies: [process_dep, sinter_dep])

guest_cases = {
  'exit': ['statics', 'first-use', 'in-flight', 'preparing', 'preparing-on-thread', 'preparing-stuck'],
  'fork': ['unused', 'finalized', 'in-flight', 'prepared'],
  'state': ['settings', 'one-thread'],
  'other_llvm': ['older-first', 'older-later', 'same-version'],
}
guest_hosts = {}
foreach name, cases : guest_cases
  host = executable(name, name + '.cpp', dependencies: [work_dep, spdlog_dep, tbb_dep], kwargs: guest_target)
  foreach case : cases
    test('@0@ @1@'.format(name, case), silently, args: [host, case], kwargs: guest_test)
  endforeach
  guest_hosts += {name: host}
endforeach

if llvm_dep.found() and host_machine.cpu_family() == 'x86_64'
  cache_host = executable('cache', 'cache.cpp', dependencies: [process_dep, sinter_dep], kwargs: guest_target)
  foreach case : ['warm', 'gpu', 'targets', 'tuned', 'killed', 'damaged', 'bounded', 'unwritable', 'paths']
    test('cache ' + case, cache_host, args: case, kwargs: guest_test)
  endforeach
endif

soak_host = executable('soak', 'soak.cpp', dependencies: [process_dep, sinter_dep], kwargs: guest_target)
test('soak', soak_host, args: '1500', kwargs: guest_test + {'timeout': test_timeout})

failures_host = executable('failures', 'failures.cpp', dependencies: [process_dep, sinter_dep], kwargs: guest_target)
foreach case, step : {'heap': '13', 'allocator': '1'}
  test('failures ' + case, failures_host, args: [case, step], kwargs: guest_test + {'timeout': test_timeout})
endforeach

exported_host = executable('exported', 'exported.cpp', dependencies: [process_dep, sinter_dep], kwargs: guest_target)
foreach case : ['cpu', 'cuda', 'products']
  test('exported ' + case, exported_host, args: case, kwargs: guest_test)
endforeach
# Files of each format version. They are never written again.
foreach fixture, case : {'layer-1.sinter': 'layer', 'ledger-1.sinter': 'ledger', 'hopper-1.sinter': 'hopper'}
  test('exported ' + fixture, silently, args: [exported_host, case, files('fixtures' / fixture)], kwargs: guest_test)
endforeach

# Turkish has a decimal comma, and an I whose lower case is not i.
localedef = find_program('localedef', required: false)
if localedef.found() and import('fs').is_file('/usr/share/i18n/locales/tr_TR')
  turkish = custom_target(output: 'tr_TR', command: [localedef, '-i', 'tr_TR', '-f', 'ISO-8859-9', './@OUTPUT@'])
  test(
    'state locale',
    silently,
    args: [guest_hosts['state'], 'locale'],
    depends: turkish,
    kwargs: guest_test + {'env': guest_env + {'LOCPATH': meson.current_build_dir()}},
  )
endif

plugin = shared_module(
  'plugin',
  'plugin.cpp',
  dependencies: work_dep,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'plugin.map',
  link_depends: 'plugin.map',
  kwargs: guest_target,
)
plugin_host = executable('plugin_host', 'plugin_host.cpp', dependencies: process_dep, kwargs: guest_target)
foreach case : ['load', 'reload', 'live-threads', 'exit', 'preparing']
  test('plugin ' + case, silently, args: [plugin_host, case, plugin], kwargs: guest_test)
endforeach
