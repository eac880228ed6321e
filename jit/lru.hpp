#pragma once

#include "ir/support.hpp"

#include <algorithm>
#include <list>
#include <span>
#include <unordered_map>

namespace sinter::runtime {

// A map from keys that remembers the order of use. It has no lock of its own.
template <class Value>
class Lru {
 public:
  using KeyView = std::span<const std::int64_t>;
  using Entries = std::list<std::pair<Key, Value>>;

  // Makes the entry if there is none, and the most recent in any case. A hit allocates nothing.
  Value& operator[](KeyView key) {
    if (entries_.empty() || !Equal{}(entries_.front().first, key)) {
      if (const auto found = by_key_.find(key); found != by_key_.end()) {
        entries_.splice(entries_.begin(), entries_, found->second);
      } else {
        Entries fresh;
        fresh.emplace_back(Key(key.begin(), key.end()), Value{});
        by_key_.emplace(fresh.front().first, fresh.begin());
        entries_.splice(entries_.begin(), fresh);
      }
    }
    return entries_.front().second;
  }

  // Null if there is none. It does not count as a use.
  const Value* peek(KeyView key) const {
    const auto found = by_key_.find(key);
    return found == by_key_.end() ? nullptr : &found->second->second;
  }

  // Moves the least recent entry out, so that the caller can destroy it after unlocking.
  void evict_into(Entries& evicted) {
    by_key_.erase(entries_.back().first);
    evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
  }

  std::int64_t size() const { return std::ssize(entries_); }

 private:
  struct Equal {
    bool operator()(KeyView a, KeyView b) const { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }
  };

  Entries entries_;
  std::unordered_map<KeyView, typename Entries::iterator, KeyHash, Equal> by_key_;
};

}  // namespace sinter::runtime
