#include "generation/scheduler.hpp"

#include <algorithm>
#include <utility>

#include "ingot/error.hpp"

namespace ingot::generation {
namespace {

/// A request waits a step if it can then reuse this many more tokens, or a page's worth if that is less.
constexpr std::int64_t tokens_worth_waiting_for = 16;
constexpr std::int64_t longest_draft = 7;

bool is_decoding(const Request& request) { return !request.table.pages.empty() && request.uncomputed() == 1; }

}  // namespace

void Scheduler::add(std::shared_ptr<Request> request, Request* predecessor) {
  Request& added = *active_.emplace_back(std::move(request));
  if (predecessor == nullptr) return;
  added.table = std::exchange(predecessor->table, {});
  remove(*predecessor);
}

void Scheduler::remove(Request& request) {
  cache_.release(request.table);
  for (Chunk& chunk : chunks_) {
    if (chunk.request == &request) chunk.request = nullptr;
  }
  for (Requests* requests : {&active_, &parked_})
    std::erase_if(*requests, [&](const auto& each) { return each.get() == &request; });
}

void Scheduler::begin_step() {
  start_ = Clock::now();
  plan();
  assemble();
  assign_logits();
}

std::exception_ptr Scheduler::run_decoder() {
  try {
    if (!step_.tokens.empty()) decoder_.run(step_, logits_);
    return nullptr;
  } catch (const Error&) {
    return std::current_exception();
  } catch (const std::bad_alloc&) {
    return std::current_exception();
  }
}

void Scheduler::end_step(const std::exception_ptr& error) {
  std::erase_if(chunks_, [](const Chunk& chunk) { return chunk.request == nullptr; });
  for (Chunk& chunk : chunks_) {
    chunk.error = error;
    if (!error) deliver(chunk);
  }
  const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  for (const Chunk& chunk : chunks_) {
    chunk.request->end_step({seconds, chunk.error});
    if (chunk.is_complete || chunk.error) retire(chunk);
  }
  chunks_.clear();
}

/// Chooses the chunks of a step, and reserves their pages.
void Scheduler::plan() {
  chunks_.clear();
  const std::int64_t decoding =
      std::ranges::count_if(active_, [](const auto& each) { return is_decoding(*each); });
  Budget budget{limits_.step_tokens - decoding, limits_.step_logits - decoding};
  for (std::size_t index = 0; index < active_.size(); ++index) {
    Request& request = *active_[index];
    request.draft.clear();
    const bool has_row = is_decoding(request);
    if (!has_row && (budget.rows() <= 0 || awaits_shared_prefix(request))) continue;
    // No younger request may overtake one that waits for pages, or it could wait forever.
    if (!reserve_pages(index)) break;
    Chunk& chunk = chunks_.emplace_back(Chunk{&request, 1});
    if (has_row) continue;
    const std::int64_t unwanted = request.next_wanted - request.table.length;
    chunk.count = std::min({request.uncomputed(), budget.tokens, unwanted + budget.logits});
    budget.tokens -= chunk.count;
    budget.logits -= chunk.wanted_rows();
  }
  add_drafts(budget);
}

/// Returns whether a chunk of this step is computing a prefix that a waiting request could then reuse.
bool Scheduler::awaits_shared_prefix(const Request& request) const {
  if (!request.table.pages.empty()) return false;
  const std::span reusable = std::span(request.tokens).first(request.next_wanted);
  return std::ranges::any_of(chunks_, [&](const Chunk& chunk) {
    const Request& other = *chunk.request;
    const std::int64_t needed = other.table.length + std::min(limits_.page_tokens, tokens_worth_waiting_for);
    return needed <= std::min(std::ssize(reusable), std::ssize(other.tokens)) &&
           std::ranges::equal(reusable.first(needed), std::span(other.tokens).first(needed));
  });
}

/// Gives a request pages for all its tokens. Returns false if older requests hold too many.
bool Scheduler::reserve_pages(std::size_t index) {
  Request& request = *active_[index];
  const auto reserve = [&] {
    return request.table.pages.empty() ? cache_.open(request.table, request.tokens, request.next_wanted)
                                       : cache_.grow(request.table, std::ssize(request.tokens));
  };
  while (!reserve()) {
    if (!preempt_after(index)) return false;
  }
  if (request.reused_tokens < 0) request.reused_tokens = request.table.length;
  return true;
}

/// Releases the pages of a parked request, or else of the youngest one after `index`. They stay cached until
/// they are needed, so little is recomputed. Returns false if there is no such request.
bool Scheduler::preempt_after(std::size_t index) {
  if (!parked_.empty()) {
    cache_.release(parked_.front()->table);
    parked_.erase(parked_.begin());
    return true;
  }
  for (std::size_t victim = active_.size() - 1; victim > index; --victim) {
    if (active_[victim]->table.pages.empty()) continue;
    cache_.release(active_[victim]->table);
    return true;
  }
  return false;
}

void Scheduler::add_drafts(Budget budget) {
  // A draft pays if it yields tokens faster than the step does without it. So the bar rises with the batch.
  const auto batch = static_cast<double>(chunks_.size());
  const double row_cost = decoder_.row_cost();
  const double least_chance = row_cost * batch / (1 + row_cost * (batch - 1));
  std::int64_t rows = budget.rows();
  for (const Chunk& chunk : chunks_) {
    Request& request = *chunk.request;
    if (rows <= 0 || !is_decoding(request)) continue;
    request.propose(std::min(rows, longest_draft), least_chance);
    if (!cache_.grow(request.table, chunk.end())) request.draft.clear();
    rows -= std::ssize(request.draft);
  }
}

/// Writes the chunks as the decoder's inputs.
void Scheduler::assemble() {
  for (auto* input : {&step_.tokens, &step_.positions, &step_.sequences, &step_.wanted, &step_.page_table})
    input->clear();
  step_.table_width = 0;
  for (const Chunk& chunk : chunks_)
    step_.table_width = std::max(step_.table_width, cache_.pages_for(chunk.end()));

  for (std::int32_t sequence = 0; const Chunk& chunk : chunks_) {
    const Request& request = *chunk.request;
    const std::int64_t known = std::ssize(request.tokens);
    for (std::int64_t position = request.table.length; position < chunk.end(); ++position) {
      if (position >= request.next_wanted)
        step_.wanted.push_back(static_cast<std::int32_t>(step_.tokens.size()));
      step_.tokens.push_back(position < known ? request.tokens[position] : request.draft[position - known]);
      step_.positions.push_back(static_cast<std::int32_t>(position));
      step_.sequences.push_back(sequence);
    }
    const std::int64_t last_page = cache_.pages_for(chunk.end()) - 1;
    for (std::int64_t page = 0; page < step_.table_width; ++page)
      step_.page_table.push_back(request.table.pages[std::min(page, last_page)]);
    ++sequence;
  }
}

/// Reserves the step's rows of logits, and divides them among the chunks.
void Scheduler::assign_logits() {
  const std::size_t size = step_.wanted.size() * limits_.vocabulary;
  logits_ = {reinterpret_cast<float*>(logit_memory_.reserve(size * sizeof(float))), size};
  for (std::span<float> rest = logits_; Chunk& chunk : chunks_) {
    chunk.logits = rest.first(chunk.wanted_rows() * limits_.vocabulary);
    rest = rest.subspan(chunk.logits.size());
  }
}

/// Hands a request its rows of logits, up to the first wrong token of its draft, and commits what is valid.
void Scheduler::deliver(Chunk& chunk) {
  Request& request = *chunk.request;
  std::span<float> logits = chunk.logits;
  const std::int64_t known = std::ssize(request.tokens);
  const std::int64_t end = chunk.end();
  std::int64_t& position = request.next_wanted;
  try {
    for (; position < end && !chunk.is_complete; ++position) {
      if (position >= known && request.tokens[position] != request.draft[position - known]) break;
      chunk.is_complete = !request.consume(logits.first(limits_.vocabulary));
      logits = logits.subspan(limits_.vocabulary);
    }
  } catch (const std::exception&) {
    chunk.error = std::current_exception();
  }
  cache_.commit(request.table, std::span(request.tokens).first(std::min(position, end)));
}

/// Takes a request that is complete or has failed off the active ones.
void Scheduler::retire(const Chunk& chunk) {
  const auto found =
      std::ranges::find_if(active_, [&](const auto& each) { return each.get() == chunk.request; });
  if (chunk.request->may_be_continued() && !chunk.error) {
    parked_.push_back(*found);
  } else {
    cache_.release(chunk.request->table);
  }
  active_.erase(found);
}

}  // namespace ingot::generation
