project('gain', 'cpp', 'cuda')

kernels = static_library('kernels', 'gain.cu', cuda_args: ['-arch=sm_90'])
executable('app', 'main.cu', link_with: kernels, cuda_args: ['-arch=sm_90'])
