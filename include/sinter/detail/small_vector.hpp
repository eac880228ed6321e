#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

namespace sinter::detail {

// A vector that stays off the heap while it holds at most N elements.
template <class T, std::size_t N>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): `{}` must not zero the storage
  SmallVector(std::initializer_list<T> values) : SmallVector(values.begin(), values.end()) {}
  SmallVector(std::size_t count, T value) { resize(count, value); }
  template <std::input_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }

  SmallVector(const SmallVector& other) : spill_(other.spill_) { copy_local(other); }
  SmallVector(SmallVector&& other) noexcept : spill_(std::move(other.spill_)) { copy_local(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (!other.spill_.empty() || !spill_.empty()) spill_ = other.spill_;
    if (this != &other) copy_local(other);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    spill_.swap(other.spill_);
    other.spill_.clear();
    copy_local(other);
    return *this;
  }
  ~SmallVector() = default;

  std::size_t size() const noexcept { return spill_.empty() ? local_size_ : spill_.size(); }
  bool empty() const noexcept { return size() == 0; }
  T* data() noexcept { return spill_.empty() ? local_.data() : spill_.data(); }
  const T* data() const noexcept { return spill_.empty() ? local_.data() : spill_.data(); }
  T* begin() noexcept { return data(); }
  T* end() noexcept { return data() + size(); }
  const T* begin() const noexcept { return data(); }
  const T* end() const noexcept { return data() + size(); }
  T& operator[](std::size_t i) noexcept { return data()[i]; }
  const T& operator[](std::size_t i) const noexcept { return data()[i]; }
  T& front() noexcept { return *begin(); }
  T& back() noexcept { return end()[-1]; }
  const T& front() const noexcept { return *begin(); }
  const T& back() const noexcept { return end()[-1]; }

  void push_back(T value) {
    if (spill_.empty() && local_size_ < N) [[likely]] {
      local_[local_size_++] = value;
    } else {
      spill(value);
    }
  }
  void pop_back() noexcept { spill_.empty() ? void(--local_size_) : spill_.pop_back(); }
  void clear() noexcept {
    local_size_ = 0;
    spill_.clear();
  }
  void resize(std::size_t count, T value = {}) {
    while (size() > count) pop_back();
    while (size() < count) push_back(value);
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
  void copy_local(const SmallVector& other) noexcept {
    local_size_ = other.local_size_;
    // The second bound keeps this a short unrolled copy rather than a call.
    for (std::size_t i = 0; i < N && i < other.local_size_; ++i) local_[i] = other.local_[i];
  }

  [[gnu::noinline]] void spill(T value) {
    if (spill_.empty()) spill_.assign(local_.begin(), local_.end());
    local_size_ = 0;
    spill_.push_back(value);
  }

  std::size_t local_size_ = 0;
  std::vector<T> spill_;
  // In a union, so that unused elements are not constructed.
  union {
    std::array<T, N> local_;
  };
};

}  // namespace sinter::detail
