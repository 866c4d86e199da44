// Classifies an image that OpenCV has read, and then its middle: opencv resnet18.onnx cat.jpg
#include <ferry/ferry.h>

#include <iostream>
#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>

namespace {

// Nothing is copied, and the Mat is not resized here: the model's recipe does that as training did.
ferry::ImageView view_of(const cv::Mat& bgr) {
  CV_Assert(bgr.type() == CV_8UC3);
  return {bgr.data, bgr.cols, bgr.rows, ferry::PixelFormat::bgr, bgr.step};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw ferry::Error("usage: opencv MODEL IMAGE");
  const ferry::Model model(argv[1]);
  const cv::Mat whole = cv::imread(argv[2]);
  if (whole.empty()) throw ferry::Error(std::string(argv[2]) + ": OpenCV cannot read it");

  // A region shares its parent's rows, which the view's stride allows for.
  const cv::Mat middle = whole({whole.cols / 4, whole.rows / 4, whole.cols / 2, whole.rows / 2});
  for (const cv::Mat& image : {whole, middle}) {
    const ferry::Prediction best = model.classify(view_of(image)).front();
    std::cout << best.label << ' ' << best.probability << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
