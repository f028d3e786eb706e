//! Line ends, line splices and trigraphs: what a compiler resolves before it forms tokens.

pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | 0x0b | 0x0c)
}

pub fn past_line_end(bytes: &[u8], at: usize) -> Option<usize> {
    match bytes.get(at)? {
        b'\r' if bytes.get(at + 1) == Some(&b'\n') => Some(at + 2),
        b'\r' | b'\n' => Some(at + 1),
        _ => None,
    }
}

pub fn count_line_ends(bytes: &[u8]) -> usize {
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| past_line_end(bytes, at) == Some(at + 1)).count()
}

#[inline]
pub fn past_splice(bytes: &[u8], at: usize) -> Option<usize> {
    if bytes.get(at) != Some(&b'\\') {
        return None;
    }
    let blanks = bytes[at + 1..].iter().take_while(|&&byte| is_blank(byte)).count();
    past_line_end(bytes, at + 1 + blanks)
}

pub fn without_splices(bytes: &[u8]) -> Vec<u8> {
    let mut joined = Vec::with_capacity(bytes.len());
    let mut at = 0;
    while at < bytes.len() {
        at = past_splice(bytes, at).unwrap_or_else(|| {
            joined.push(bytes[at]);
            at + 1
        });
    }
    joined
}

/// The first trigraph that can move the end of a comment, literal or directive. Flags decide whether it does.
pub fn first_trigraph(bytes: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'?', bytes).find(|&at| matches!(bytes[at + 1..], [b'?', b'/' | b'\'' | b'=', ..]))
}
