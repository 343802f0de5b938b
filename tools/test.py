"""Test a checkpoint, and print the table."""

import torch.distributed
from launch import argument_parser, build_runner, launched_on_cpu, leave_process_group, load_config
from mmengine.evaluator import DumpResults


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument('checkpoint', help='the checkpoint file')
    parser.add_argument('--out', help='a .pkl file for predictions and ground truth')
    args = parser.parse_args()
    if args.out and not args.out.endswith(('.pkl', '.pickle')):
        parser.error('--out must name a .pkl file')
    config = load_config(args)
    config.load_from = args.checkpoint
    own_group = launched_on_cpu(config)
    if own_group:
        # Once the group exists, samplers and metrics use it without a launcher.
        torch.distributed.init_process_group('gloo')
        config.launcher = 'none'
    runner = build_runner(config)
    if args.out:
        runner.test_evaluator.metrics.append(DumpResults(out_file_path=args.out))
    runner.test()
    if own_group:
        leave_process_group()


if __name__ == '__main__':
    main()
