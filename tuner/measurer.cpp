#include "tuner/measurer.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

// For work that no candidate takes part in: a context, the inputs and the reference.
constexpr Seconds kSetUpLimit{600};
constexpr Seconds kLibraryLimit{60};
constexpr Seconds kTurnLimit{3600};

double real(const std::string& text) { return parse_real(text).value_or(0); }

}  // namespace

bool is_out_of_memory(std::string_view message) {
  return message.find("does not fit in the GPU's memory") != std::string_view::npos ||
         message.find("CUDA_ERROR_OUT_OF_MEMORY") != std::string_view::npos;
}

void Measurer::drop_worker() {
  worker_.reset();
  problem_is_loaded_ = false;
  sent_cubins_.clear();
}

void Measurer::send_sharing() const {
  if (!worker_) return;
  worker_->channel().send({"share", fmt::format("{}", sharing_.waits_for_idle), std::to_string(sharing_.memory_bytes),
                           fmt::format("{}", sharing_.takes_turns)});
}

const Channel& Measurer::channel() {
  if (!worker_) {
    worker_.emplace("measure");
    send_sharing();
  }
  return worker_->channel();
}

Measurer::Answer Measurer::ask(const Message& request, Seconds limit, const std::function<void()>& meanwhile) {
  std::optional<Answer> answer = ask_once(request, limit, meanwhile);
  while (!answer) {
    if (!rest(Seconds(0.05))) throw Interrupted();
    answer = ask_once(request, limit, [] {});
  }
  return *answer;
}

std::optional<Measurer::Answer> Measurer::ask_once(const Message& request, Seconds limit,
                                                   const std::function<void()>& meanwhile) {
  channel().send(request);
  try {
    meanwhile();
  } catch (...) {
    drop_worker();  // or its reply would answer the next request
    throw;
  }
  bool answered = false;
  const auto listen = [&](Seconds time) {
    answered = worker_->channel().wait(time);
    return answered ? worker_->channel().receive() : std::nullopt;
  };
  auto reply = listen(sharing_.takes_turns ? kTurnLimit : limit);
  if (reply && reply->front() == kTurnHasCome) reply = listen(limit);
  if (reply && reply->front() == kGpuIsBusy) return std::nullopt;

  Answer answer;
  if (!answered) {
    answer.failure = {Outcome::kTimeout, limit.count() * 1e6,
                      fmt::format("it overran the deadline of {} s", limit.count())};
  } else if (!reply) {
    answer.failure = {Outcome::kFault, 0, "the measuring process died"};
  } else if (const Outcome outcome = parse_outcome(reply->front()); outcome != Outcome::kOk) {
    answer.failure = {outcome, 0, reply->at(1)};
  } else {
    answer.reply.assign(reply->begin() + 1, reply->end());
  }
  if (answer.failure.outcome == Outcome::kTimeout || answer.failure.outcome == Outcome::kFault) drop_worker();
  return answer;
}

Message Measurer::demand(const Message& request) {
  Answer answer = ask(request, kSetUpLimit);
  if (answer.failure.outcome != Outcome::kOk) fail(ErrorKind::kCuda, "{}", answer.failure.detail);
  return answer.reply;
}

std::vector<Gpu> Measurer::list_gpus() {
  const Message reply = demand({"gpus"});
  std::vector<Gpu> gpus;
  for (std::size_t i = 0; i < reply.size(); i += 6) {
    const auto number = [&](std::size_t field) { return std::stoi(reply[i + field]); };
    gpus.push_back({reply[i], number(1), number(2), number(3), number(4), number(5)});
  }
  return gpus;
}

bool Measurer::is_shareable(int ordinal) { return demand({"is_shareable", std::to_string(ordinal)}).at(0) == "true"; }

void Measurer::use_device(int ordinal, bool is_shared) {
  ordinal_ = ordinal;
  sharing_.takes_turns |= is_shared;
  send_sharing();
}

void Measurer::await_idle(int ordinal) {
  if (sharing_.waits_for_idle) demand({"await_idle", std::to_string(ordinal)});
}

void Measurer::warm_up(bool with_baseline) {
  channel().send({"warm_up", std::to_string(ordinal_), with_baseline ? "baseline" : ""});
}

void Measurer::set_problem(const Operation& operation, const Problem& problem, const Cubin& harness,
                           const Cubin& reference) {
  operation_ = &operation;
  problem_request_ = {"problem",       std::to_string(ordinal_), harness.image,
                      reference.image, operation.name,           problem_text(operation, problem)};
  append_files(problem_request_, operation.files);
  problem_is_loaded_ = false;
  load_problem();
}

void Measurer::load_problem() {
  if (!problem_is_loaded_) demand(problem_request_);
  problem_is_loaded_ = true;
}

void Measurer::append(Message& request, const Contender& contender) {
  const bool is_new = sent_cubins_.insert(contender.cubin->key).second;
  request.insert(request.end(),
                 {template_of(*operation_, contender.config).name, config_text(*operation_, contender.config),
                  contender.cubin->key, is_new ? contender.cubin->image : ""});
}

Verdict Measurer::screen(const Contender& contender, double best_us, const std::function<void()>& meanwhile) {
  load_problem();
  Message request{"screen", fmt::format("{}", best_us)};
  append(request, contender);
  const Answer answer = ask(request, deadline_, meanwhile);
  return answer.failure.outcome == Outcome::kOk ? Verdict{Outcome::kOk, real(answer.reply[0]), ""} : answer.failure;
}

FinalTimes Measurer::compare(const std::vector<Contender>& finalists, double rough_us, bool with_baseline) {
  load_problem();
  Message request{with_baseline ? "compare_with_baseline" : "compare", fmt::format("{}", rough_us)};
  for (const Contender& finalist : finalists) append(request, finalist);
  const Answer answer = ask(request, 10 * deadline_ * finalists.size() + (with_baseline ? kLibraryLimit : Seconds(0)));

  FinalTimes times;
  if (answer.failure.outcome == Outcome::kOk) {
    for (std::size_t i = 0; i < finalists.size(); ++i) {
      const std::string& complaint = answer.reply[2 * i];
      times.verdicts.push_back(
          {complaint.empty() ? Outcome::kOk : Outcome::kWrong, real(answer.reply[2 * i + 1]), complaint});
    }
    times.baseline_us = real(answer.reply.back());
  } else if (finalists.size() == 1 && !with_baseline) {
    times.verdicts.push_back(answer.failure);
  } else {
    // One of them failed, and only a run of each alone can say which.
    for (const Contender& finalist : finalists)
      times.verdicts.push_back(compare({finalist}, rough_us, false).verdicts[0]);
  }
  return times;
}

std::optional<Challenger> Measurer::challenge(const Contender& contender, double rough_us) {
  load_problem();
  Message request{"challenge", fmt::format("{}", rough_us)};
  append(request, contender);
  const Message reply = ask(request, 10 * deadline_ + kLibraryLimit).reply;
  return reply.empty() ? std::nullopt : std::optional(Challenger{reply[0], real(reply[1])});
}

}  // namespace wt
