//! The operations by which one forward sweep stands for all directions at once. They last from linearising until
//! batching. Each comment lists the arguments.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BatchOp {
    /// number: it, known from here on to be a tangent. This marks what comes from memory or across a call.
    Tangent,
    /// tangent, tangent: a tangent that is 0 to the first order, and half their product to the second.
    Bend,
    /// column: the tangent of that input, or 0 if the column is negative.
    Unit,
    /// tangent, column, [column]: its first derivative in that input, or its second in those two.
    Slope,
    /// row, tangent: makes it that row of the matrix.
    Row,
    /// row, tangent: adds it to that row.
    AddToRow,
}

impl crate::Op {
    pub const TANGENT: crate::Op = crate::Op::Batch(BatchOp::Tangent);
}
