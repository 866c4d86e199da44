#include "tasks/task.h"

namespace ferry {

extern const TaskDefinition classify_task, multilabel_task, regress_task, embed_task, detect_task,
    segment_task, pose_task, obb_task;

const TaskDefinition& definition_of(Recipe::Task task) {
  static constexpr TaskDefinition none;
  switch (task) {
    case Recipe::Task::classify: return classify_task;
    case Recipe::Task::multilabel: return multilabel_task;
    case Recipe::Task::regress: return regress_task;
    case Recipe::Task::embed: return embed_task;
    case Recipe::Task::detect: return detect_task;
    case Recipe::Task::segment: return segment_task;
    case Recipe::Task::pose: return pose_task;
    case Recipe::Task::obb: return obb_task;
    case Recipe::Task::raw: break;
  }
  return none;
}

}  // namespace ferry
