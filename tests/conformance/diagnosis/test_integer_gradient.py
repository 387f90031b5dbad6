def test_a_wrong_gradient_of_integers_is_diagnosed(cli, kernel):
    path = kernel("""
        def pad(x, pad, mode):
            return reference.pad(x, pad, "replicate")

        def pad_backward(grad_output, input_shape, pad, mode):
            return reference.pad_backward(grad_output, input_shape, pad, "replicate")
    """)
    run = cli("check", path, "--case", "pad_backward:int8:2x5:mode=reflect:pad=1,2:data=index")
    assert run.status == 1, run.output
