// Converts dims and terms of Graph IR to Python and back, so that a function on them is bound as it stands.
#pragma once

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/importer.hpp"
#include "arrays.hpp"

namespace ingot::python {

/// Python's `Dim`. A constant dim is an `int` there.
struct SymbolicDim {
  Dim dim;
};

/// Python's `Term`, which keeps its builder alive. A null term is `None` there.
struct OwnedTerm {
  graph::Term term;
  nb::object builder;
};

/// Every term that Python sees comes from an `Importer`.
inline Importer& importer_of(graph::Term term) { return static_cast<Importer&>(term.builder()); }

/// Defines `Builder`, `Dim`, `DType`, and `Term` with Graph IR's operators as its methods.
nb::class_<OwnedTerm> bind_builder(nb::module_& module);
/// Makes the lowerings methods of `Term`, and defines their attributes' classes and enums.
void bind_lowerings(nb::module_& module, nb::class_<OwnedTerm>& term);

}  // namespace ingot::python

template <>
struct nanobind::detail::type_caster<ingot::Dim> {
  NB_TYPE_CASTER(ingot::Dim, const_name("int | Dim"))

  bool from_python(handle source, std::uint32_t flags, cleanup_list* cleanup) noexcept {
    if (isinstance<ingot::python::SymbolicDim>(source)) {
      value = inst_ptr<ingot::python::SymbolicDim>(source)->dim;
      return true;
    }
    make_caster<std::int64_t> number;
    if (!number.from_python(source, flags, cleanup)) return false;
    value = number.value;
    return true;
  }

  static handle from_cpp(const ingot::Dim& dim, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return (dim.is_constant() ? cast(dim.value()) : cast(ingot::python::SymbolicDim{dim})).release();
  }
};

template <>
struct nanobind::detail::type_caster<ingot::graph::Term> {
  NB_TYPE_CASTER(ingot::graph::Term, const_name("Term"))

  /// Refuses a term whose builder has finished, since its value belongs to the program now.
  bool from_python(handle source, std::uint32_t flags, cleanup_list* /*cleanup*/) noexcept {
    if (source.is_none()) return (flags & cast_flags::accepts_none) != 0;
    if (!isinstance<ingot::python::OwnedTerm>(source)) return false;
    value = inst_ptr<ingot::python::OwnedTerm>(source)->term;
    return ingot::python::importer_of(value).function->body != nullptr;
  }

  static handle from_cpp(ingot::graph::Term term, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    if (!term) return none().release();
    return cast(ingot::python::OwnedTerm{term, find(ingot::python::importer_of(term))}).release();
  }
};
