/* Prints the likeliest classes of an image, in C: classify resnet18.onnx cat.jpg */
#include <ferry/c_api.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: classify MODEL PICTURE\n");
    return 2;
  }

  /* The model's own recipe says how an image is resized and scaled, and names the classes. */
  const ferry_image image = {.struct_size = sizeof image, .path = argv[2]};
  const ferry_task_options options = {.struct_size = sizeof options, .top = 3};
  ferry_model* model = NULL;
  ferry_answer* answer = NULL;
  ferry_status status = ferry_model_open(argv[1], NULL, &model);
  if (status == FERRY_OK) {
    status = ferry_predict(model, FERRY_CLASSIFY, &image, 1, &options, &answer);
  }

  if (status == FERRY_OK) {
    for (size_t i = 0; i < answer->item_count; ++i) {
      printf("%s %g\n", answer->items[i]->label, answer->items[i]->value);
    }
  } else {
    fprintf(stderr, "%s\n", ferry_last_error());
  }
  ferry_answer_release(answer);
  ferry_model_release(model);
  return status != FERRY_OK;
}
