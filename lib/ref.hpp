// Reference counting and locking for objects that are too many and too small for the standard ones.
#pragma once

#include <atomic>
#include <thread>
#include <utility>

namespace sinter::lib {

class Counted {
 public:
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  // For a pointer that is no reference. It fails if the count has reached zero.
  bool try_retain() noexcept {
    int count = references_.load(std::memory_order_relaxed);
    while (count > 0 && !references_.compare_exchange_weak(count, count + 1, std::memory_order_acquire)) {
    }
    return count > 0;
  }
  // True for the last reference. If there is only one, no other thread can be looking.
  bool release() noexcept { return !is_shared() || references_.fetch_sub(1, std::memory_order_acq_rel) == 1; }
  bool is_shared() const noexcept { return references_.load(std::memory_order_acquire) > 1; }

 private:
  std::atomic<int> references_ = 1;
};

template <class T>
class Ref {
 public:
  Ref() = default;
  // Takes over the reference that a new object starts with.
  static Ref adopt(T* object) noexcept { return Ref(object); }
  static Ref share(T* object) noexcept {
    if (object != nullptr) object->retain();
    return Ref(object);
  }

  Ref(const Ref& other) noexcept : Ref(share(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(other.leak()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr && object_->release()) T::destroy(object_);
  }

  T* get() const noexcept { return object_; }
  T* operator->() const noexcept { return object_; }
  T& operator*() const noexcept { return *object_; }
  explicit operator bool() const noexcept { return object_ != nullptr; }
  T* leak() noexcept { return std::exchange(object_, nullptr); }

 private:
  explicit Ref(T* object) noexcept : object_(object) {}

  T* object_ = nullptr;
};

class SpinLock {
 public:
  void lock() noexcept {
    while (locked_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> locked_ = false;
};

}  // namespace sinter::lib
