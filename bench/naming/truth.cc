// A GCC plugin that writes down the compiler's own account of each load and store.
//
// Just before the code is printed, each instruction with a memory operand gets a label, which takes
// no space. The section .truth then has the label's address and one line of text:
//
//   stack                  in the function's frame
//   table                  a constant, jump table or GOT slot that the compiler made
//   unknown                the compiler has lost track of it
//   data|VARIABLE|SIZE|PATH   where PATH is a list of STRUCT.FIELD, outermost first, and SIZE is
//                          that of the scalar type accessed. Any of the three may be empty.
//
// The accounts of other compilers add |HOLDER: the field that points to the scalar, if one does.
// Where instructions were merged, theirs may be of any part of the access.

#define INCLUDE_STRING
#include "gcc-plugin.h"

#include "context.h"
#include "memmodel.h"
#include "rtl.h"
#include "tree.h"

#include "emit-rtl.h"
#include "output.h"
#include "rtl-iter.h"
#include "tree-pass.h"

int plugin_is_GPL_compatible;

namespace {

// Far above the numbers of the compiler's own labels.
int next_label = 1 << 30;

std::string name_of(const_tree name) {
  if (name && DECL_P(name)) name = DECL_NAME(name);
  return name ? IDENTIFIER_POINTER(name) : "";
}

// A struct's tag, or else its typedef.
std::string struct_name(const_tree type) {
  const std::string tag = name_of(TYPE_NAME(TYPE_MAIN_VARIANT(type)));
  return tag.empty() ? name_of(TYPE_NAME(type)) : tag;
}

bool is_in_frame(const_rtx memory) {
  const_rtx address = XEXP(memory, 0);
  if (reg_mentioned_p(stack_pointer_rtx, address)) return true;
  if (frame_pointer_needed && reg_mentioned_p(hard_frame_pointer_rtx, address)) return true;
  const_tree base = MEM_EXPR(memory) ? get_base_address(MEM_EXPR(memory)) : nullptr;
  return base && DECL_P(base) && !is_global_var(base);
}

// Merged and vectorised accesses keep the source's type only as the one that they may alias.
std::string scalar_size(const_tree reference) {
  const_tree type = TREE_TYPE(reference);
  if (TREE_CODE(reference) == MEM_REF || TREE_CODE(reference) == TARGET_MEM_REF) {
    const_tree aliased = TREE_TYPE(TREE_TYPE(TREE_OPERAND(reference, 1)));
    if (int_size_in_bytes(aliased) != int_size_in_bytes(type)) return "";
  }
  const bool is_scalar = INTEGRAL_TYPE_P(type) || POINTER_TYPE_P(type) || SCALAR_FLOAT_TYPE_P(type);
  return is_scalar ? std::to_string(int_size_in_bytes(type)) : "";
}

std::string describe(const_rtx memory) {
  if (is_in_frame(memory)) return "stack";
  tree reference = MEM_EXPR(memory);
  if (!reference) return MEM_READONLY_P(memory) ? "table" : "unknown";
  std::string path;
  for (tree part = reference; handled_component_p(part); part = TREE_OPERAND(part, 0)) {
    if (TREE_CODE(part) != COMPONENT_REF) continue;
    const std::string field = name_of(DECL_NAME(TREE_OPERAND(part, 1)));
    if (field.empty()) continue;
    path = struct_name(TREE_TYPE(TREE_OPERAND(part, 0))) + "." + field + " " + path;
  }
  const_tree base = get_base_address(reference);
  const std::string variable = base && VAR_P(base) ? name_of(DECL_NAME(base)) : "";
  return "data|" + variable + "|" + scalar_size(reference) + "|" + path;
}

HOST_WIDE_INT displacement(const_rtx memory) {
  const_rtx address = XEXP(memory, 0);
  return GET_CODE(address) == PLUS && CONST_INT_P(XEXP(address, 1)) ? INTVAL(XEXP(address, 1)) : 0;
}

// Of a pair, the lower. A call's target is written as memory, but is not accessed.
const_rtx memory_operand(const rtx_insn *instruction) {
  const_rtx lowest = nullptr;
  subrtx_iterator::array_type work;
  FOR_EACH_SUBRTX(part, work, PATTERN(instruction), ALL) {
    if (GET_CODE(*part) == CLOBBER || GET_CODE(*part) == USE) {
      part.skip_subrtxes();
    } else if (MEM_P(*part) && GET_CODE(XEXP(*part, 0)) != SCRATCH) {
      const bool is_call_target = CALL_P(instruction) && GET_MODE(*part) == FUNCTION_MODE;
      if (!is_call_target && (!lowest || displacement(*part) < displacement(lowest))) lowest = *part;
    }
  }
  return lowest;
}

const pass_data truth_data = {RTL_PASS, "truth", OPTGROUP_NONE, TV_NONE, 0, 0, 0, 0, 0};

struct truth_pass : rtl_opt_pass {
  truth_pass() : rtl_opt_pass(truth_data, g) {}

  unsigned int execute(function *) final {
    for (rtx_insn *instruction = get_insns(); instruction; instruction = NEXT_INSN(instruction)) {
      const_rtx memory = NONDEBUG_INSN_P(instruction) ? memory_operand(instruction) : nullptr;
      if (!memory) continue;
      rtx_note *label = emit_note_before(NOTE_INSN_DELETED, instruction);
      NOTE_KIND(label) = NOTE_INSN_DELETED_DEBUG_LABEL;
      NOTE_DELETED_LABEL_NAME(label) = nullptr;
      CODE_LABEL_NUMBER(label) = next_label;
      fprintf(asm_out_file, "\t.pushsection .truth\n\t.8byte .LDL%d\n\t.asciz \"%s\"\n\t.popsection\n",
              next_label++, describe(memory).c_str());
    }
    return 0;
  }
};

}  // namespace

int plugin_init(plugin_name_args *plugin, plugin_gcc_version *) {
  register_pass_info pass = {new truth_pass, "shorten", 1, PASS_POS_INSERT_BEFORE};
  register_callback(plugin->base_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &pass);
  return 0;
}
