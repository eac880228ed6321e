unit_test_sources += files('temporaries_test.cpp', 'tuner_test.cpp')
