// Classifies each frame of a camera or a video, as ffmpeg delivers them:
//   ffmpeg -i /dev/video0 -s 640x480 -pix_fmt nv12 -f rawvideo - | camera m.onnx 640 480 /dev/stdin
#include <ferry/ferry.h>

#include <fstream>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 5) throw ferry::Error("usage: camera MODEL WIDTH HEIGHT PIPE");
  const ferry::Model model(argv[1]);
  std::ifstream camera(argv[4], std::ios::binary);
  if (!camera) throw ferry::Error(std::string(argv[4]) + ": cannot be opened");

  // With a camera's own library, point the view at the driver's buffer, and give it the stride.
  ferry::ImageView frame{nullptr, std::stoi(argv[2]), std::stoi(argv[3]), ferry::PixelFormat::nv12};
  std::vector<char> buffer(std::size_t{3} * frame.width * frame.height / 2);
  frame.pixels = reinterpret_cast<const std::uint8_t*>(buffer.data());
  frame.size = buffer.size();
  frame.matrix = ferry::ColorMatrix::bt601;

  while (camera.read(buffer.data(), static_cast<std::streamsize>(buffer.size()))) {
    // Nothing is copied: each row is converted as the resize comes to it.
    const ferry::Prediction best = model.classify(frame).front();
    std::cout << best.label << ' ' << best.probability << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
