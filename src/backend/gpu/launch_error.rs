//! Failed launches, of which cuda-gdb tells only in its warnings.

use crate::debugger::LaunchError;

/// An older cuda-gdb gives only a number, and the driver's calls have names of their own.
const KNOWN: [(u32, &str); 6] = [
    (LaunchError::INVALID_VALUE, "cudaErrorInvalidValue (invalid argument)"),
    (LaunchError::OUT_OF_MEMORY, "cudaErrorMemoryAllocation (out of memory)"),
    (9, "cudaErrorInvalidConfiguration (invalid configuration argument)"),
    (98, "cudaErrorInvalidDeviceFunction (invalid device function)"),
    (
        LaunchError::NO_IMAGE,
        "cudaErrorNoKernelImageForDevice (no kernel image is available for execution on the device)",
    ),
    (LaunchError::OUT_OF_RESOURCES, "cudaErrorLaunchOutOfResources (too many resources requested for launch)"),
];

/// Calls other than launches are passed over, because frameworks make some that fail harmlessly.
pub fn first_in(log: &str) -> Option<LaunchError> {
    let lines: Vec<_> = log.lines().collect();
    lines.iter().enumerate().find_map(|(at, line)| {
        let (call, result) = line.split_once("API error detected: ")?.1.split_once(" returned ")?;
        let digits = |after: &str| result.split_once(after)?.1.split(')').next();
        let code =
            digits("CUresult=").and_then(|n| n.parse().ok()).or_else(|| u32::from_str_radix(digits("(0x")?, 16).ok());
        let before = lines[at.saturating_sub(3)..at].iter().rev();
        let mut said = before.filter_map(|line| Some(line.split_once("Driver error detected: ")?.1));
        (call.contains("Launch") || code == Some(LaunchError::NO_IMAGE)).then(|| LaunchError {
            code,
            name: KNOWN.iter().find(|(known, _)| Some(*known) == code).map_or(result, |(_, name)| name).into(),
            detail: said.find(|words| !words.starts_with("Returning")).map(String::from),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_launches_count_as_first_ines() {
        let harmless = "warning: Cuda Driver API error detected: cuCtxGetDevice returned CUDA_ERROR_INVALID_CONTEXT(CUresult=201): x\n";
        let too_large = "warning: Cuda Driver error detected: One or more of block dimensions exceeds maximum\n\
            warning: Cuda Driver error detected: Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel\n\
            warning: Cuda Runtime API error detected: cudaLaunchKernel returned cudaErrorInvalidValue(CUresult=1): invalid argument\n";
        assert_eq!(first_in(harmless), None);
        let LaunchError { name, detail, .. } = first_in(&format!("{harmless}{too_large}")).unwrap();
        assert!(name.starts_with("cudaErrorInvalidValue") && detail.unwrap().starts_with("One or more"));
        let older = first_in("warning: Cuda API error detected: cudaLaunchKernel returned (0x2bd)").unwrap();
        assert_eq!(older.code, Some(LaunchError::OUT_OF_RESOURCES));
    }
}
