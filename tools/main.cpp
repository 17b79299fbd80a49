#include "tools/network.hpp"
#include "tools/report.hpp"
#include "tools/workload.hpp"

int main(int count, char** words) {
  using namespace wt;
  return run_program({tune_command(), shapes_command(), lookup_command(), bench_command(), try_command(),
                      export_command(), import_command(), ops_command(), check_command(), prune_command(),
                      replay_command(), report_command(), serve_command(), sync_command()},
                     {words + 1, words + count});
}
