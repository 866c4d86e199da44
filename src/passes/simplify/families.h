// The families of rules that rule.h does not declare. Each is in the file of its name.
#pragma once

#include "passes/simplify/rule.h"

namespace ferry::passes {

Rules no_op_rules();
/// These remember what they have seen. `sweep` is the driver's count of its passes over the graph.
Rules duplicate_rules(const int& sweep);
Rules branch_rules();
Rules sequence_rules();
Rules cast_rules();
Rules transpose_rules();
Rules slice_rules();
Rules concat_rules();
Rules reduce_rules();
Rules pad_rules();
Rules gemm_rules();
Rules affine_rules();
Rules arithmetic_rules();

}  // namespace ferry::passes
