# PKG_CONFIG_PATH=PREFIX/lib/pkgconfig make && ./host

SINTER_FLAGS := $(shell pkg-config --cflags --libs sinter)
# So that the program finds libsinter outside the system's folders.
SINTER_RPATH := -Wl,-rpath,$(shell pkg-config --variable=libdir sinter)

host: main.cpp
	$(CXX) -std=c++20 $(CXXFLAGS) $< $(SINTER_FLAGS) $(SINTER_RPATH) -o $@
