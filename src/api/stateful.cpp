// Implements `Stateful`, which is a `Session` that keeps its model alive.
#include "api/internals.hpp"
#include "api/session.hpp"

namespace ingot::inline v1 {

class Stateful::State {
 public:
  State(const Model& model, const std::map<std::string, std::string>& carry)
      : model(model), session(Internals::unwrap(model), carry) {}

  /// The model keeps the session's engine alive.
  Model model;
  api::Session session;
};

Stateful Model::stateful(const std::map<std::string, std::string>& carry) const {
  return Stateful(std::make_unique<Stateful::State>(*this, carry));
}

Stateful::Stateful(std::unique_ptr<State> state) : state_(std::move(state)) {}
Stateful::Stateful(Stateful&& other) noexcept = default;
Stateful& Stateful::operator=(Stateful&& other) noexcept = default;
Stateful::~Stateful() = default;

NamedArrays Stateful::run(const NamedArrays& arrays) { return state_->session.run(arrays); }
NamedArrays Stateful::state() const { return state_->session.state(); }
void Stateful::reset(const NamedArrays& state) { state_->session.reset(state); }

}  // namespace ingot::inline v1
