// Writes a model with fewer nodes and the same answers: simplify net.onnx small.onnx
#include <ferry/ferry.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw ferry::Error("usage: simplify IN OUT");
  const ferry::SimplifyReport report = ferry::simplify(argv[1], argv[2]);
  std::cout << report.before.nodes << " nodes became " << report.after.nodes << '\n';
} catch (const ferry::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
