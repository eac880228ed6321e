eigen_sources = files('contract.cpp', 'messages.cpp', 'pointwise.cpp', 'recording.cpp', 'rehearsal.cpp', 'translate.cpp')
