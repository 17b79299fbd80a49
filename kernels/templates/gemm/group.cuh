#pragma once

// Rows of x that share their weights.
struct Group {
  int index, first_row, end_row;
};

// Each group's rows are cut into slots of equal height, which are numbered through all the groups.
struct Slots {
  Group group;
  unsigned first;
};
