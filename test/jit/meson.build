unit_test_sources += files('storage_test.cpp', 'temporaries_test.cpp', 'tuner_test.cpp')
