unit_test_sources += files('disk_cache_test.cpp', 'storage_test.cpp', 'temporaries_test.cpp', 'tuner_test.cpp')
