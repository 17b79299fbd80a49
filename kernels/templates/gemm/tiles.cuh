// Cuts y into tiles, and puts them in order.
#pragma once

#include "groups.cuh"

struct Tile {
  int group;
  int first_row, end_row;  // those that it stores; there may be none
  int first_column;
  // The first row that it loads. TMA is slow to fill rows past the end of x with zeros, so no tile reaches there: a
  // lone tile has only m rows, and the last of several starts early.
  int top;

  Tile() = default;
  __device__ Tile(const Arguments& args, Group all, unsigned row_tile, unsigned column_tile, int rows = tile_m)
      : group(all.index),
        first_row(all.first_row + row_tile * rows),
        end_row(min(first_row + rows, all.end_row)),
        first_column(column_tile * tile_n),
        top(max(min(first_row, int(args.m) - rows), 0)) {}

  __device__ bool stores(int row) const { return row >= first_row && row < end_row; }
  __device__ int end_column(const Arguments& args) const { return min(first_column + tile_n, int(args.n)); }
  // What is not selected is stored as zero. That happens only in the sparse operations, which replace this file.
  __device__ bool selects_row(int) const { return true; }
  __device__ bool selects_column(const Arguments&, int) const { return true; }
};

// Clusters of Down x Across tiles go down bands that are `band` clusters high, so that those which run together share
// their inputs in L2. Gives tile (down, across) of the index-th cluster, or false past the last. The whole warp calls.
template <unsigned Down = 1, unsigned Across = 1>
__device__ bool find_tile(const Arguments& args, unsigned index, unsigned band, Tile& tile, unsigned down = 0,
                          unsigned across = 0, int rows = tile_m) {
  const unsigned column_tiles = ceil_div(unsigned(args.n), tile_n), width = ceil_div(column_tiles, Across);
  const unsigned slot = index / width;
  const auto [group, first_slot] = find_slots(args, slot, Down * rows);
  const unsigned height = ceil_div(group.end_row - group.first_row, Down * rows);
  if (slot - first_slot >= height) return false;

  const unsigned band_index = (slot - first_slot) / band, band_top = band_index * band;
  const unsigned band_height = min(band, height - band_top), in_band = index - (first_slot + band_top) * width;
  // Every other band runs backwards, and so starts on the weights that the last one left in L2.
  const unsigned column = band_index % 2 ? width - 1 - in_band / band_height : in_band / band_height;
  const unsigned column_tile = column * Across + across;
  tile = Tile(args, group, (band_top + in_band % band_height) * Down + down, min(column_tile, column_tiles - 1), rows);
  if (column_tile >= column_tiles) tile.end_row = min(tile.first_row, tile.end_row);
  return true;
}

// The row of w for a column of y. Under SwiGLU, plane 0 is the gate and plane 1 is `up`.
__device__ inline int weight_row(const Arguments& args, int plane, int column) { return plane * int(args.n) + column; }
