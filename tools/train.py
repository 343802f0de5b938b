"""Train a detector, with validation."""

from launch import argument_parser, build_runner, launched_on_cpu, load_config


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        '--resume', nargs='?', const='auto', help='continue from this checkpoint, or the latest'
    )
    args = parser.parse_args()
    config = load_config(args)
    if launched_on_cpu(config):
        parser.error('training in several processes needs GPUs')
    if args.resume:
        config.resume, config.load_from = True, None if args.resume == 'auto' else args.resume
    build_runner(config).train()


if __name__ == '__main__':
    main()
