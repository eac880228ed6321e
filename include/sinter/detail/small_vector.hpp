#pragma once

#include <algorithm>

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

namespace sinter::detail {

// A vector that stays off the heap while it holds at most N elements.
template <class T, std::size_t N>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept : data_(local_) {}
  SmallVector(std::initializer_list<T> values) : SmallVector(values.begin(), values.end()) {}
  SmallVector(std::size_t count, T value) : SmallVector() { resize(count, value); }
  template <std::input_iterator Iterator>
  SmallVector(Iterator first, Iterator last) : SmallVector() {
    for (; first != last; ++first) push_back(*first);
  }

  SmallVector(const SmallVector& other) : SmallVector(other.begin(), other.end()) {}
  SmallVector(SmallVector&& other) noexcept : SmallVector() { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    clear();
    for (const T& value : other) push_back(value);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) take(other);
    return *this;
  }
  ~SmallVector() { free(); }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  T* data() noexcept { return data_; }
  const T* data() const noexcept { return data_; }
  T* begin() noexcept { return data_; }
  T* end() noexcept { return data_ + size_; }
  const T* begin() const noexcept { return data_; }
  const T* end() const noexcept { return data_ + size_; }
  T& operator[](std::size_t i) noexcept { return data_[i]; }
  const T& operator[](std::size_t i) const noexcept { return data_[i]; }
  T& front() noexcept { return *data_; }
  T& back() noexcept { return data_[size_ - 1]; }
  const T& front() const noexcept { return *data_; }
  const T& back() const noexcept { return data_[size_ - 1]; }

  void push_back(T value) {
    if (size_ == capacity_) [[unlikely]]
      grow();
    std::construct_at(data_ + size_++, value);
  }
  void pop_back() noexcept { --size_; }
  void clear() noexcept { size_ = 0; }
  void resize(std::size_t count, T value = {}) {
    while (size_ < count) push_back(value);
    size_ = static_cast<unsigned>(count);
  }
  T* insert(const T* position, T value) {
    const auto at = position - begin();
    push_back(value);
    std::rotate(begin() + at, end() - 1, end());
    return begin() + at;
  }
  T* erase(const T* position) noexcept {
    const auto at = position - begin();
    std::copy(begin() + at + 1, end(), begin() + at);
    pop_back();
    return begin() + at;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  bool is_local() const noexcept { return data_ == local_; }

  void free() noexcept {
    if (!is_local()) std::allocator<T>().deallocate(data_, capacity_);
  }

  [[gnu::noinline]] void grow() {
    T* larger = std::allocator<T>().allocate(2 * std::size_t{capacity_});
    std::uninitialized_copy(begin(), end(), larger);
    free();
    data_ = larger;
    capacity_ *= 2;
  }

  void take(SmallVector& other) noexcept {
    size_ = std::exchange(other.size_, 0);
    if (other.is_local()) {
      // The first bound keeps this a short unrolled copy rather than a call.
      for (std::size_t i = 0; i < N && i < size_; ++i) std::construct_at(data_ + i, other.data_[i]);
      return;
    }
    free();
    data_ = std::exchange(other.data_, other.local_);
    capacity_ = std::exchange(other.capacity_, N);
  }

  // In a union, so that unused elements are not constructed.
  union {
    T local_[N];  // NOLINT(modernize-avoid-c-arrays)
  };
  T* data_;
  unsigned size_ = 0;
  unsigned capacity_ = N;
};

}  // namespace sinter::detail
