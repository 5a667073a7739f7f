// One run's rows of an op's input, and the last `size` rows before them. Those form a ring: token i has row i mod size.

struct History {
  Rows rows;
  Address ring;
  uint size;
  uint start;  // the index in its sequence of the first row's token
};

Address ring_row(History history, uint index) {
  return history.ring + Address(index % history.size) * (4 * history.rows.width);
}

// A token before the first falls on a row of the ring that has not been written yet, which is zeros.
Address row_before(History history, uint row, uint back) {
  return back <= row ? row_of(history.rows, row - back) : ring_row(history, history.start + row + history.size - back);
}
