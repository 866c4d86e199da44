// Prints the likeliest classes of each image: classify resnet18.onnx cat.jpg dog.png
#include <ferry/ferry.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 3) throw ferry::Error("usage: classify MODEL IMAGE...");

  // The model's own recipe says how an image is resized and scaled, and names the classes.
  const ferry::Model model(argv[1]);
  for (int i = 2; i < argc; ++i) {
    std::cout << argv[i] << '\n';
    for (const ferry::Prediction& prediction : model.classify(argv[i], /*top=*/3)) {
      std::cout << "  " << prediction.label << ' ' << prediction.probability << '\n';
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
