#[allow(dead_code)]
impl gradsmith_pattern {
    /// Frees its arrays.
    ///
    /// # Safety
    /// They must be those that a `_pattern` function has made, and no copy may use them again.
    pub unsafe fn free(self) {
        unsafe extern "C" {
            fn free(block: *mut ::core::ffi::c_void);
        }
        // SAFETY: both come from `malloc`.
        unsafe {
            free(self.row_starts.cast());
            free(self.column_indices.cast());
        }
    }
}

/// The places of a sparse matrix's entries, in compressed rows.
#[allow(dead_code)]
#[derive(Debug)]
pub struct SparsePattern(gradsmith_pattern);

// SAFETY: it owns its arrays, which nothing writes to.
unsafe impl Send for SparsePattern {}
// SAFETY: the same.
unsafe impl Sync for SparsePattern {}

#[allow(dead_code, clippy::all, clippy::pedantic)]
impl SparsePattern {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.rows as usize
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.0.columns as usize
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.row_starts()[self.rows()] as usize
    }

    /// The index of each row's first entry, and then the number of entries.
    pub fn row_starts(&self) -> &[i32] {
        // SAFETY: a `_pattern` function has made it.
        unsafe { ::core::slice::from_raw_parts(self.0.row_starts, self.rows() + 1) }
    }

    /// The column of each entry.
    pub fn column_indices(&self) -> &[i32] {
        match self.len() {
            0 => &[],
            // SAFETY: a `_pattern` function has made it.
            count => unsafe { ::core::slice::from_raw_parts(self.0.column_indices, count) },
        }
    }
}

impl Drop for SparsePattern {
    fn drop(&mut self) {
        // SAFETY: a `_pattern` function has made it, and there is no copy.
        unsafe { self.0.free() }
    }
}

/// Why a sparse matrix does not fit its pattern.
#[allow(dead_code)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatternError {
    /// An entry outside the pattern is not 0. All the values are NaN.
    Outside,
    /// It has other rows or columns. No value is written.
    OtherShape,
}

impl ::core::fmt::Display for PatternError {
    fn fmt(&self, formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        formatter.write_str(match self {
            Self::Outside => "the matrix has an entry outside its pattern",
            Self::OtherShape => "the matrix has another shape than its pattern",
        })
    }
}

impl ::core::error::Error for PatternError {}
