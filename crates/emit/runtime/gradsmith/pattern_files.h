// A pattern as the text of a file: Matrix Market, or an SVG spy plot.
#ifndef GRADSMITH_PATTERN_FILES_H
#define GRADSMITH_PATTERN_FILES_H

#include <algorithm>
#include <limits>
#include <locale>
#include <sstream>
#include <string>

#include "pattern.h"

namespace gradsmith {

// A Hessian's pattern is the lower triangle of a symmetric matrix.
enum class Symmetry { general, symmetric };

// In coordinate format. With no values, its field is `pattern`.
template <class Real = double>
std::string matrix_market(const Pattern& pattern, Symmetry symmetry = Symmetry::general,
                          const Real* values = nullptr) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(std::numeric_limits<Real>::max_digits10);
  text << "%%MatrixMarket matrix coordinate " << (values ? "real " : "pattern ")
       << (symmetry == Symmetry::general ? "general\n" : "symmetric\n") << pattern.rows << ' '
       << pattern.columns << ' ' << pattern.size() << '\n';
  const std::vector<int> rows = pattern.row_indices();
  for (std::size_t entry = 0; entry != rows.size(); ++entry) {
    text << rows[entry] + 1 << ' ' << pattern.column_indices[entry] + 1;
    if (values) text << ' ' << values[entry];
    text << '\n';
  }
  return text.str();
}

// A square for each entry. In a large matrix, one stands for each block that has any.
inline std::string spy_plot(const Pattern& pattern, Symmetry symmetry = Symmetry::general) {
  constexpr int kPixels = 600, kMargin = 24;
  const int longest = std::max({pattern.rows, pattern.columns, 1}), block = (longest - 1) / kPixels + 1;
  const int height = (pattern.rows + block - 1) / block, width = (pattern.columns + block - 1) / block;
  const int side = std::min(24, kPixels / std::max({height, width, 1}));
  std::vector<std::vector<bool>> is_marked(static_cast<std::size_t>(height),
                                           std::vector<bool>(static_cast<std::size_t>(width) + 1));
  const auto mark = [&](int row, int column) {
    is_marked[static_cast<std::size_t>(row / block)][static_cast<std::size_t>(column / block)] = true;
  };
  for (const Pattern::Triplet& entry : pattern.triplets()) {
    mark(entry.row(), entry.col());
    if (symmetry == Symmetry::symmetric && pattern.rows == pattern.columns) mark(entry.col(), entry.row());
  }

  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << "<svg xmlns='http://www.w3.org/2000/svg' width='" << std::max(width * side, 280) + 2 * kMargin
       << "' height='" << height * side + 3 * kMargin
       << "'>\n<rect width='100%' height='100%' fill='white'/>\n<text x='" << kMargin << "' y='"
       << height * side + 2 * kMargin << "' font-family='sans-serif' font-size='14'>" << pattern.rows
       << " &#215; " << pattern.columns << ", " << pattern.size()
       << " entries</text>\n<g transform='translate(" << kMargin << ' ' << kMargin
       << ")'>\n<rect x='-0.5' y='-0.5' width='" << width * side + 1 << "' height='" << height * side + 1
       << "' fill='none' stroke='gray'/>\n<path fill='#1f5fa8' shape-rendering='crispEdges' transform='scale("
       << side << ")' d='";
  for (std::size_t row = 0; row != is_marked.size(); ++row) {
    const std::vector<bool>& line = is_marked[row];
    for (auto start = line.begin(); (start = std::find(start, line.end(), true)) != line.end();) {
      const auto end = std::find(start, line.end(), false);
      text << 'M' << start - line.begin() << ' ' << row << 'h' << end - start << "v1h" << start - end << 'z';
      start = end;
    }
  }
  text << "'/>\n</g>\n</svg>\n";
  return text.str();
}

}  // namespace gradsmith

#endif
