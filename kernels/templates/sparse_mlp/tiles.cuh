// Cuts the selected part of y into tiles.
#pragma once

#include "common/dependent_launch.cuh"
#include "groups.cuh"
#include "selection.cuh"

struct Tile {
  static constexpr int group = 0;
  int first_row, end_row, top;
  int first_column;
  Columns columns;
  decltype(((Selection*)nullptr)->rows(0, {})) rows;  // known only after select_rows

  Tile() = default;
  __device__ Tile(const Arguments& args, const Selection& selection, unsigned row_tile, unsigned column_tile)
      : first_row(row_tile * tile_m),
        end_row(min(first_row + tile_m, int(args.m))),
        top(first_row),
        columns(selection.columns(column_tile)) {
    first_column = columns.first;
  }

  // The whole warp calls.
  __device__ void select_rows(const Arguments& args) { rows = Selection(args).rows(first_row, columns); }

  __device__ int end_column(const Arguments&) const { return columns.end; }

  // For the index-th of its columns. With a branch here, each of a thread's look-ups would wait for the one before.
  __device__ int weight_row(const Selection& selection, int index) const {
    return selection.weight_row(first_column + index < columns.end ? first_column + index : kPadding);
  }

  __device__ bool selects_row(int row) const { return rows.has(row - first_row); }
  __device__ bool selects_column(const Arguments& args, int column) const {
    return Selection(args).weight_row(min(column, int(args.n) - 1)) >= 0;
  }
};

__device__ inline int weight_row(const Arguments& args, int /*plane*/, int column) {
  return Selection(args).weight_row(column);
}

// Starts a block of the general template, with every warp calling. Tiles that share their weights run together.
__device__ inline bool find_tile(const Arguments& args, unsigned index, unsigned /*band*/, Tile& tile) {
  const unsigned row_tiles = ceil_div(unsigned(args.m), tile_m);
  wait_for_previous_kernel();
  Selection(args).clear_unlisted(thread_index() / 32, uint64(gridDim.x) * (threads / 32));
  tile = Tile(args, Selection(args), index % row_tiles, index / row_tiles);
  tile.select_rows(args);
  return tile.columns.first < tile.columns.end;
}
