eigen_sources = files('messages.cpp', 'pointwise.cpp', 'recording.cpp', 'translate.cpp')
