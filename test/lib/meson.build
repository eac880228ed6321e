api_test_sources += files(
)
