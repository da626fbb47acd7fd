project('blend', 'cpp', 'cuda')

executable('app', 'main.cpp', 'blend.cu', cuda_args: ['-arch=sm_90'])
