/* Classifies PICTURE, for MSVC's ABI and with no C runtime, as this machine has not Microsoft's.
 * Its exit status is 10 more than the best class, or 100 and up for ferry's status. */
#include <ferry/c_api.h>

__declspec(dllimport) void ExitProcess(unsigned status);
int _fltused;

/* A callback, so that a call comes the other way too. */
static void count(void* context, int32_t level, const char* message) { ++*(int*)context; }

void start(void) {
  static int messages;
  static const ferry_image image = {.struct_size = sizeof image, .path = PICTURE};
  static const ferry_task_options options = {.struct_size = sizeof options, .top = 2};
  ferry_model* model = NULL;
  ferry_answer* answer = NULL;
  ferry_set_log(count, &messages, FERRY_LOG_DETAIL);

  /* The DLL throws and catches within itself. */
  if (ferry_model_open("absent.onnx", NULL, &model) != FERRY_BAD_INPUT) ExitProcess(90);
  if (ferry_last_error()[0] != 'a') ExitProcess(91);

  ferry_status status = ferry_model_open("model.onnx", NULL, &model);
  if (status == FERRY_OK) status = ferry_predict(model, FERRY_CLASSIFY, &image, 1, &options, &answer);
  if (status != FERRY_OK) ExitProcess(100 + status);
  if (answer->item_count != 2 || messages == 0) ExitProcess(92);
  const double error = answer->items[0]->value - PROBABILITY;
  if (error > 1e-4 || error < -1e-4) ExitProcess(93);
  const int best = answer->items[0]->index;
  ferry_answer_release(answer);
  ferry_model_release(model);
  ExitProcess(10 + best);
}
