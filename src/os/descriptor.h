#pragma once

#include <unistd.h>

namespace ferry {

/// An open file, which it closes.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }  ///< Negative if the file did not open.

 private:
  int number_;
};

}  // namespace ferry
