/* The pattern of a sparse matrix, as generated code and C have it. */
#ifndef GRADSMITH_PLAIN_PATTERN_H
#define GRADSMITH_PLAIN_PATTERN_H

/* Compressed rows. A function that finds one takes both arrays from `malloc`, and its caller frees them. */
typedef struct gradsmith_pattern {
  int rows, columns;
  int *row_starts, *column_indices;
} gradsmith_pattern;

/* What a call with a pattern finds. */
enum { GRADSMITH_IN_PATTERN, GRADSMITH_OUTSIDE_PATTERN, GRADSMITH_OTHER_SHAPE };

#endif
