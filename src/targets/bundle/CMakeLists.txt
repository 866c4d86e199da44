ferry_embed_texts(ferry_tools targets/bundle/files.h FOR bundle.cpp TEXTS
  build_onnxruntime_sh_template=files/build-onnxruntime.sh
  readme_txt_template=files/README.txt
  standalone_txt_template=files/README-standalone.txt
  self_test_template=files/self-test
  self_test_cmd_template=files/self-test.cmd
  windows_txt_template=files/README-windows.txt
)

target_sources(ferry_tools PRIVATE
  answers.cpp
  bundle.cpp
  folder.cpp
  minimal.cpp
  onnxruntime.cpp
  plugin.cpp
  report.cpp
  runtime.cpp
)
