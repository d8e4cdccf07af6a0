// Kernel IR to LLVM IR, one instruction at a time.
#include "backend/cpu/llvm/translation.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <bit>
#include <map>

#include "ir/kernel/builder.hpp"
#include "ir/kernel/halves.hpp"
#include "support/containers.hpp"
#include "support/shape.hpp"

namespace ingot::cpu {
namespace {

using kernel::Id;
using kernel::Instruction;
using kernel::Opcode;
using llvm::Value;

/// LLVM's choice of instruction for floats, signed integers and unsigned ones.
template <class Code>
struct ByNumberKind {
  Code floating;
  Code with_sign;
  Code without_sign;

  Code operator()(DType dtype) const {
    return is_float(dtype) ? floating : (is_signed_integer(dtype) ? with_sign : without_sign);
  }
};

using Binary = llvm::Instruction;
constexpr Binary::BinaryOps no_operation = Binary::BinaryOpsEnd;
const std::map<Opcode, ByNumberKind<Binary::BinaryOps>> binary_operations{
    {Opcode::add, {Binary::FAdd, Binary::Add, Binary::Add}},
    {Opcode::subtract, {Binary::FSub, Binary::Sub, Binary::Sub}},
    {Opcode::multiply, {Binary::FMul, Binary::Mul, Binary::Mul}},
    {Opcode::divide, {Binary::FDiv, Binary::SDiv, Binary::UDiv}},
    {Opcode::remainder, {no_operation, Binary::SRem, Binary::URem}},
    {Opcode::bit_and, {no_operation, Binary::And, Binary::And}},
    {Opcode::bit_or, {no_operation, Binary::Or, Binary::Or}},
    {Opcode::bit_xor, {no_operation, Binary::Xor, Binary::Xor}},
    {Opcode::shift_left, {no_operation, Binary::Shl, Binary::Shl}},
    {Opcode::shift_right, {no_operation, Binary::AShr, Binary::LShr}},
};

using Compare = llvm::CmpInst;
const std::map<Opcode, ByNumberKind<Compare::Predicate>> comparisons{
    {Opcode::equal, {Compare::FCMP_OEQ, Compare::ICMP_EQ, Compare::ICMP_EQ}},
    {Opcode::less, {Compare::FCMP_OLT, Compare::ICMP_SLT, Compare::ICMP_ULT}},
    {Opcode::less_equal, {Compare::FCMP_OLE, Compare::ICMP_SLE, Compare::ICMP_ULE}},
};

const std::map<Opcode, llvm::Intrinsic::ID> intrinsics{
    {Opcode::multiply_add, llvm::Intrinsic::fmuladd},
    {Opcode::square_root, llvm::Intrinsic::sqrt},
    {Opcode::floor, llvm::Intrinsic::floor},
    {Opcode::round, llvm::Intrinsic::roundeven},
};

class Translator {
 public:
  Translator(const Routine& routine, const Target& target, llvm::Module& module)
      : source_(routine.function),
        target_(target),
        module_(module),
        ir_(module.getContext()),
        values_(source_.instructions.size()) {
    const bool is_kernel = routine.role == Routine::Role::kernel;
    llvm::Type* const word = ir_.getInt64Ty();
    // A kernel takes (array of arguments, first task, end of the tasks, worker number). Its last Kernel IR
    // parameter is the worker number, and the others are loaded from the array.
    const std::vector<llvm::Type*> parameters =
        is_kernel
            ? std::vector<llvm::Type*>{ir_.getPtrTy(), word, word, word}
            : mapped(source_.parameters, [&](Id parameter) { return type_of(source_[parameter].type); });
    const auto leave = std::ranges::find(source_.instructions, Opcode::leave, &Instruction::opcode);
    llvm::Type* const result =
        type_of({leave == source_.instructions.end() ? DType::i32 : source_[leave->operands[0]].type.dtype});
    function_ = declare(routine.name, llvm::FunctionType::get(result, parameters, false));
    // On RISC-V, a caller in C counts on an `int` that fills its register.
    if (result->isIntegerTy(32)) function_->addRetAttr(llvm::Attribute::SExt);
    if (routine.role == Routine::Role::entry) function_->setVisibility(llvm::GlobalValue::DefaultVisibility);
    ir_.SetInsertPoint(new_block());
    for (std::size_t i = 0; i < source_.parameters.size(); ++i) {
      const Id parameter = source_.parameters[i];
      value(parameter) = !is_kernel                               ? function_->getArg(i)
                         : parameter == source_.parameters.back() ? function_->getArg(3)
                                                                  : load_argument(i, source_[parameter].type);
    }
    translate(source_.body);
    ir_.CreateRet(llvm::Constant::getNullValue(result));
  }

  llvm::Function& function() const { return *function_; }

 private:
  /// An access to memory, as Kernel IR describes it.
  struct Access {
    Value* pointer;
    Value* stride;
    Value* mask;
    llvm::Type* element;
    int lanes;
    llvm::Align alignment;
  };

  Value*& value(Id id) { return values_[static_cast<std::size_t>(id)]; }
  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(ir_.getContext(), "", function_); }

  static llvm::Type* with_lanes(llvm::Type* scalar, int lanes) {
    return lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
  }

  llvm::Type* in_memory(DType dtype) {
    if (dtype == DType::f32) return ir_.getFloatTy();
    return dtype == DType::f64 ? ir_.getDoubleTy() : ir_.getIntNTy(8 * size_of(dtype));
  }

  llvm::Type* type_of(kernel::Type type) {
    if (type.is_pointer) return with_lanes(ir_.getPtrTy(), type.lanes);
    return with_lanes(type.dtype == DType::boolean ? ir_.getInt1Ty() : in_memory(type.dtype), type.lanes);
  }

  llvm::Function* declare(const std::string& name, llvm::FunctionType* type) {
    auto* const function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module_);
    function->setVisibility(llvm::GlobalValue::HiddenVisibility);
    return function;
  }

  /// Returns a global by name, and declares it if needed. A function's type is a placeholder, since each call
  /// carries its own.
  Value* symbol(const std::string& name, bool is_data) {
    if (Value* const known = module_.getNamedValue(name)) return known;
    if (!is_data) return declare(name, llvm::FunctionType::get(ir_.getInt32Ty(), false));
    llvm::GlobalVariable* const data = module_.getOrInsertGlobal(name, ir_.getInt8Ty());
    data->setVisibility(llvm::GlobalValue::HiddenVisibility);
    return data;
  }

  Value* load_argument(std::size_t number, kernel::Type type) {
    return ir_.CreateLoad(type_of(type),
                          ir_.CreateConstGEP1_64(ir_.getInt64Ty(), function_->getArg(0), number));
  }

  /// Stores a bad index and its extent for the caller. Each check has its own two words after the arguments,
  /// so workers that fail different checks do not clash.
  void report_index(std::int64_t status, Value* index, Value* extent) {
    std::int64_t word = std::ssize(source_.parameters) - 1 + (2 * (status - 1));
    for (Value* const reported : {index, extent})
      ir_.CreateStore(reported, ir_.CreateConstGEP1_64(ir_.getInt64Ty(), function_->getArg(0), word++));
  }

  Value* stack_slot(llvm::Type* type) {
    return llvm::IRBuilder<>(&function_->getEntryBlock(), function_->getEntryBlock().begin())
        .CreateAlloca(type);
  }

  void translate(const kernel::Block& block) {
    for (const Id id : block) {
      const Instruction& instruction = source_[id];
      if (instruction.blocks.empty()) {
        value(id) = compute(source_, instruction,
                            mapped(instruction.operands, [&](Id operand) { return value(operand); }));
      } else {
        translate_control(id, instruction);
      }
    }
  }

  /// Returns a loop counter's type: pointer-sized if the bounds are known to fit, and otherwise i64. A
  /// parallel loop's range of tasks is bounded by the number of tasks.
  llvm::Type* counter_type(const Instruction& loop) {
    const bool fits = std::ranges::all_of(loop.operands, [&](Id bound) {
      const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value(bound));
      return constant != nullptr && constant->getValue().isIntN(31);
    });
    return ir_.getIntNTy(fits ? 8 * target_.pointer_bytes() : 64);
  }

  void translate_control(Id id, const Instruction& instruction) {
    llvm::BasicBlock* const first = new_block();
    llvm::BasicBlock* const second = instruction.blocks.size() > 1 ? new_block() : nullptr;
    llvm::BasicBlock* const after = new_block();
    const auto fill = [&](llvm::BasicBlock* start, const kernel::Block& block) {
      ir_.SetInsertPoint(start);
      translate(block);
    };
    if (instruction.opcode == Opcode::branch) {
      ir_.CreateCondBr(value(instruction.operands[0]), first, second);
      fill(first, instruction.blocks[0]);
      ir_.CreateBr(after);
      fill(second, instruction.blocks[1]);
      ir_.CreateBr(after);
    } else if (instruction.opcode == Opcode::repeat) {
      ir_.CreateBr(first);
      fill(first, instruction.blocks[0]);
      ir_.CreateCondBr(value(instruction.operands[0]), second, after);
      fill(second, instruction.blocks[1]);
      ir_.CreateBr(first);
    } else {
      const bool is_parallel = instruction.opcode == Opcode::parallel;
      llvm::Type* const type = counter_type(instruction);
      Value* const begin =
          ir_.CreateTrunc(is_parallel ? function_->getArg(1) : value(instruction.operands[0]), type);
      Value* const end =
          ir_.CreateTrunc(is_parallel ? function_->getArg(2) : value(instruction.operands[1]), type);
      llvm::BasicBlock* const before = ir_.GetInsertBlock();
      ir_.CreateCondBr(ir_.CreateICmpSLT(begin, end), first, after);
      ir_.SetInsertPoint(first);
      llvm::PHINode* const counter = ir_.CreatePHI(type, 2);
      value(id) = ir_.CreateZExt(counter, ir_.getInt64Ty());
      translate(instruction.blocks[0]);
      // If the latch has a block of its own, InstCombine sinks each accumulator's chain of instructions into
      // it, one chain after the other. Most processors need the chains interleaved, as the schedule emits
      // them. A microcontroller gains more from the registers that the sinking frees.
      if (target_.is_microcontroller()) {
        llvm::BasicBlock* const latch = new_block();
        ir_.CreateBr(latch);
        ir_.SetInsertPoint(latch);
      }
      Value* const next = ir_.CreateNSWAdd(counter, llvm::ConstantInt::get(type, 1));
      ir_.CreateCondBr(ir_.CreateICmpNE(next, end), first, after);
      counter->addIncoming(begin, before);
      counter->addIncoming(next, ir_.GetInsertBlock());
    }
    ir_.SetInsertPoint(after);
  }

  /// Translates an instruction of `owner` that has no blocks. `x` holds its translated operands.
  Value* compute(const kernel::Function& owner, const Instruction& instruction,
                 const std::vector<Value*>& x) {
    const Opcode opcode = instruction.opcode;
    const kernel::Type operand = x.empty() ? kernel::Type() : owner[instruction.operands[0]].type;
    llvm::Type* const type = type_of(instruction.type);
    const bool divides = opcode == Opcode::divide || opcode == Opcode::remainder;
    if (divides && operand.lanes > 1 && is_integer(operand.dtype) && size_of(operand.dtype) <= 4 &&
        !llvm::isa<llvm::Constant>(x[1])) {
      Value* const quotient = divide_as_floats(x[0], x[1], operand);
      return opcode == Opcode::divide ? quotient : ir_.CreateSub(x[0], ir_.CreateMul(quotient, x[1]));
    }
    if (const auto binary = binary_operations.find(opcode); binary != binary_operations.end()) {
      return ir_.CreateBinOp(binary->second(operand.dtype), x[0], x[1]);
    }
    if (comparisons.contains(opcode)) return ir_.CreateCmp(comparisons.at(opcode)(operand.dtype), x[0], x[1]);
    if (intrinsics.contains(opcode)) return ir_.CreateIntrinsic(intrinsics.at(opcode), {type}, x);

    switch (opcode) {
      case Opcode::constant:
        if (is_float(instruction.type.dtype))
          return llvm::ConstantFP::get(type, std::bit_cast<double>(instruction.immediate));
        return ir_.CreateTrunc(ir_.getInt64(instruction.immediate), type);
      case Opcode::lane_number: return ir_.CreateStepVector(type);
      case Opcode::splat: return splat(x[0], operand, instruction.type);
      case Opcode::dot: return translate_dot(ir_, target_, instruction, operand, x);
      case Opcode::take_lanes: return take_lanes(x[0], instruction.immediate, instruction.type.lanes);
      case Opcode::permute: return ir_.CreateShuffleVector(x[0], x[1], instruction.picks);
      case Opcode::look_up: return translate_look_up(ir_, target_, x[0], instruction.picks);
      case Opcode::any: return ir_.CreateOrReduce(x[0]);
      case Opcode::select: return ir_.CreateSelect(x[0], x[1], x[2]);
      case Opcode::convert: return convert(x[0], operand, instruction.type);
      case Opcode::from_half: return from_half(x[0], operand.lanes);
      case Opcode::to_half: return to_half(x[0], operand.lanes, static_cast<DType>(instruction.immediate));
      case Opcode::bitcast: return ir_.CreateBitCast(x[0], type);
      case Opcode::advance: return ir_.CreateGEP(in_memory(operand.dtype), x[0], x[1]);
      case Opcode::text: return ir_.CreateGlobalString(instruction.text, "", 0, &module_);
      case Opcode::function: return symbol(instruction.text, instruction.immediate == 1);
      case Opcode::local:
        return stack_slot(llvm::ArrayType::get(in_memory(instruction.type.dtype), instruction.immediate));
      case Opcode::load: {
        Value* const loaded = load(describe_access(instruction, x, instruction.type.lanes));
        return operand.dtype == DType::boolean ? ir_.CreateIsNotNull(loaded) : loaded;
      }
      case Opcode::store: {
        const Access access = describe_access(instruction, x, source_[instruction.operands[3]].type.lanes);
        store(access, operand.dtype == DType::boolean
                          ? ir_.CreateZExt(x[3], with_lanes(access.element, access.lanes))
                          : x[3]);
        return nullptr;
      }
      case Opcode::prefetch: {
        if (target_.is_microcontroller()) return nullptr;
        const bool is_first =
            static_cast<kernel::CacheLevel>(instruction.immediate) == kernel::CacheLevel::first;
        // The constants mean: for a read, with this locality, of data.
        return ir_.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir_.getPtrTy()},
                                   {x[0], ir_.getInt32(0), ir_.getInt32(is_first ? 3 : 2), ir_.getInt32(1)});
      }
      case Opcode::variable: return stack_slot(type);
      case Opcode::read: return ir_.CreateLoad(type, x[0]);
      case Opcode::write: return ir_.CreateStore(x[1], x[0]);
      case Opcode::call: {
        const std::vector<Value*> arguments = part(x, 1, x.size());
        const auto types = mapped(arguments, [](const Value* argument) { return argument->getType(); });
        return ir_.CreateCall(llvm::FunctionType::get(type, types, false), x[0], arguments);
      }
      case Opcode::leave:
        if (x.size() > 1) report_index(source_[instruction.operands[0]].immediate, x[1], x[2]);
        ir_.CreateRet(x[0]);
        ir_.SetInsertPoint(new_block());
        return nullptr;
      default: broken("an opcode has no translation");
    }
  }

  Value* convert(Value* x, kernel::Type from, kernel::Type to) {
    llvm::Type* const type = type_of(to);
    const bool to_signed = is_signed_integer(to.dtype);
    Value* const result = ir_.CreateCast(
        llvm::CastInst::getCastOpcode(x, is_signed_integer(from.dtype), type, to_signed), x, type);
    // `freeze` makes an out-of-range float convert to an arbitrary integer, not to poison.
    return x->getType()->isFPOrFPVectorTy() && type->isIntOrIntVectorTy() ? ir_.CreateFreeze(result) : result;
  }

  /// Few processors divide vectors of integers, and all divide floats. The truncated quotient is exact in a
  /// float whose significand is longer than the integers.
  Value* divide_as_floats(Value* dividend, Value* divisor, kernel::Type type) {
    const kernel::Type real{size_of(type.dtype) < 4 ? DType::f32 : DType::f64, type.lanes};
    return convert(ir_.CreateFDiv(convert(dividend, type, real), convert(divisor, type, real)), real, type);
  }

  /// Whether to convert this many lanes of f16 or bf16 by an instruction. AVX-512's for bf16 flushes
  /// subnormals to zero, so it is used only if the compile allows bf16 precision.
  bool has_conversion(DType half, int lanes) const {
    const auto has = [&](std::string_view feature) { return contains(target_.features, feature); };
    if (half == DType::f16) return has("f16c") || has("neon") || has("vfp4d16sp");
    return has("bf16") || (target_.allows_bf16 && has("avx512bf16") && lanes >= 8);
  }

  /// The fences here and in `to_half` keep LLVM from narrowing the arithmetic between two conversions, for
  /// which it would then lack the instructions.
  Value* from_half(Value* bits, int lanes) {
    if (!has_conversion(DType::f16, lanes))
      return in_line(kernel::f16_value, ir_.CreateZExt(bits, type_of({DType::u32, lanes})),
                     {DType::u32, lanes});
    llvm::Type* const type = type_of({DType::f32, lanes});
    return ir_.CreateArithmeticFence(
        ir_.CreateFPExt(ir_.CreateBitCast(bits, with_lanes(ir_.getHalfTy(), lanes)), type), type);
  }

  Value* to_half(Value* x, int lanes, DType half) {
    llvm::Type* const bits = type_of({DType::u16, lanes});
    const bool is_f16 = half == DType::f16;
    if (!has_conversion(half, lanes)) {
      const auto formula = is_f16 ? kernel::f16_bits<kernel::Val> : kernel::bf16_bits<kernel::Val>;
      return ir_.CreateTrunc(in_line(formula, x, {DType::f32, lanes}), bits);
    }
    llvm::Type* const type = with_lanes(is_f16 ? ir_.getHalfTy() : ir_.getBFloatTy(), lanes);
    return ir_.CreateBitCast(ir_.CreateFPTrunc(ir_.CreateArithmeticFence(x, x->getType()), type), bits);
  }

  /// Translates the Kernel IR that a formula emits for `x`.
  Value* in_line(kernel::Val (*formula)(kernel::Val), Value* x, kernel::Type type) {
    kernel::Builder code;
    const Id result = formula(code.parameter(type)).id();
    const kernel::Function steps = std::move(code).finish();
    std::map<Id, Value*> values{{steps.parameters.front(), x}};
    for (const Id id : steps.body)
      values[id] =
          compute(steps, steps[id], mapped(steps[id].operands, [&](Id each) { return values.at(each); }));
    return values.at(result);
  }

  /// Broadcasts `x`. A short vector is repeated as one integer, which a load can broadcast.
  Value* splat(Value* x, kernel::Type from, kernel::Type to) {
    if (from.lanes > 1) x = ir_.CreateBitCast(x, ir_.getIntNTy(8 * size_of(from.dtype) * from.lanes));
    return ir_.CreateBitCast(ir_.CreateVectorSplat(to.lanes / from.lanes, x), type_of(to));
  }

  /// Extracts `count` lanes from `first` on. Lanes past the end are zero.
  Value* take_lanes(Value* vector, int first, int count) {
    if (count == 1) return ir_.CreateExtractElement(vector, first);
    const int available =
        static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
    std::vector<int> picks(count);
    for (int i = 0; i < count; ++i) picks[i] = std::min(first + i, available);
    return ir_.CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()), picks);
  }

  /// Returns a pointer's alignment. A tensor is aligned only to its own dtype, even if accessed as a wider
  /// one.
  llvm::Align alignment_of(Id pointer) const {
    const Instruction* origin = &source_[pointer];
    while (origin->opcode == Opcode::advance || origin->opcode == Opcode::splat)
      origin = &source_[origin->operands[0]];
    if (origin->opcode == Opcode::convert) origin = &source_[origin->operands[0]];
    const std::int64_t bytes = size_of(source_[pointer].type.dtype);
    return llvm::Align(origin->opcode == Opcode::parameter ? std::min(bytes, size_of(origin->type.dtype))
                                                           : bytes);
  }

  Access describe_access(const Instruction& instruction, const std::vector<Value*>& x, int lanes) {
    const Id pointer = instruction.operands[0];
    Value* const mask =
        x[2]->getType()->isVectorTy() || lanes == 1 ? x[2] : ir_.CreateVectorSplat(lanes, x[2]);
    return {x[0], x[1], mask, in_memory(source_[pointer].type.dtype), lanes, alignment_of(pointer)};
  }

  static bool is_contiguous(const Access& access) {
    const auto* stride = llvm::dyn_cast<llvm::ConstantInt>(access.stride);
    return !access.pointer->getType()->isVectorTy() && stride != nullptr && stride->isOne();
  }

  /// Returns the number of active lanes if they are a constant prefix, and unmasked accesses are cheaper
  /// than a masked one.
  std::optional<int> leading_lanes(const Access& access) const {
    const auto* mask = llvm::dyn_cast<llvm::Constant>(access.mask);
    if (mask == nullptr || access.pointer->getType()->isVectorTy()) return std::nullopt;
    if (mask->isAllOnesValue()) return access.lanes;
    int count = 0;
    for (int lane = 0; lane < access.lanes; ++lane) {
      if (mask->getAggregateElement(lane)->isOneValue() && count++ != lane) return std::nullopt;
    }
    return target_.has_mask_registers && is_contiguous(access) ? std::nullopt : std::optional(count);
  }

  Value* lane_pointer(const Access& access, int lane) {
    return ir_.CreateGEP(access.element, access.pointer, ir_.CreateMul(access.stride, ir_.getInt64(lane)));
  }

  Value* lane_pointers(const Access& access) {
    if (access.pointer->getType()->isVectorTy()) return access.pointer;
    Value* const numbers = ir_.CreateStepVector(with_lanes(ir_.getInt64Ty(), access.lanes));
    return ir_.CreateGEP(access.element, access.pointer,
                         ir_.CreateMul(numbers, ir_.CreateVectorSplat(access.lanes, access.stride)));
  }

  Value* load(const Access& access) {
    llvm::Type* const type = with_lanes(access.element, access.lanes);
    Value* result = llvm::Constant::getNullValue(type);
    const auto count = leading_lanes(access);
    if (!count) {
      return is_contiguous(access)
                 ? ir_.CreateMaskedLoad(type, access.pointer, access.alignment, access.mask, result)
                 : translate_gather(ir_, target_, type, lane_pointers(access), access.alignment, access.mask);
    }
    if (access.lanes == 1) return ir_.CreateAlignedLoad(type, access.pointer, access.alignment);
    if (is_contiguous(access) && *count > 1) {
      return take_lanes(
          ir_.CreateAlignedLoad(with_lanes(access.element, *count), access.pointer, access.alignment), 0,
          access.lanes);
    }
    for (int lane = 0; lane < *count; ++lane) {
      result = ir_.CreateInsertElement(
          result, ir_.CreateAlignedLoad(access.element, lane_pointer(access, lane), access.alignment), lane);
    }
    return result;
  }

  void store(const Access& access, Value* stored) {
    const auto count = leading_lanes(access);
    if (!count && is_contiguous(access)) {
      ir_.CreateMaskedStore(stored, access.pointer, access.alignment, access.mask);
    } else if (!count) {
      ir_.CreateMaskedScatter(stored, lane_pointers(access), access.alignment, access.mask);
    } else if (is_contiguous(access) && *count > 0) {
      ir_.CreateAlignedStore(*count == access.lanes ? stored : take_lanes(stored, 0, *count), access.pointer,
                             access.alignment);
    } else {
      for (int lane = 0; lane < *count; ++lane) {
        ir_.CreateAlignedStore(take_lanes(stored, lane, 1), lane_pointer(access, lane), access.alignment);
      }
    }
  }

  const kernel::Function& source_;
  const Target& target_;
  llvm::Module& module_;
  llvm::IRBuilder<> ir_;
  llvm::Function* function_ = nullptr;
  std::vector<Value*> values_;
};

}  // namespace

llvm::Function& translate(const Routine& routine, const Target& target, llvm::Module& module) {
  return Translator(routine, target, module).function();
}

}  // namespace ingot::cpu
